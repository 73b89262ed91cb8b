package review

import (
	"github.com/go-json-experiment/json"

	"github.com/writ/writ/proto/writv1"
)

// Person is an id and a name. Other attributes are the policy's business, and may be private.
type Person struct {
	ID   writv1.UserID
	Name string
}

// PersonOf reads a user, an actor or an approver.
func PersonOf(attributes writv1.JSON) Person {
	var p struct {
		ID   writv1.UserID `json:"id"`
		Name any           `json:"name"`
	}
	_ = json.Unmarshal(attributes, &p) // The issuer has checked that it is an object with an id.
	name, _ := p.Name.(string)
	return Person{p.ID, name}
}

func (p Person) said() Sentence {
	if p.Name == "" {
		return Say("{}", p.ID)
	}
	return Say("{} ({})", p.Name, p.ID)
}
