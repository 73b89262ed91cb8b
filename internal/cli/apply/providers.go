package apply

import (
	"context"
	"slices"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

func (p *planner) planProviders(ctx context.Context) error {
	list, err := client.Do(ctx, p.client, api.ProviderList, &writv1.Empty{})
	if err != nil {
		return err
	}
	kept := map[writv1.ProviderName]*writv1.Provider{}
	for _, have := range list.Providers {
		place := slices.IndexFunc(p.providers, func(want *writv1.ProviderCreateRequest) bool { return want.Name == have.Name })
		switch {
		case place >= 0 && !sameProvider(have, p.providers[place]):
			err = p.deleteProvider(Replace, have.Name)
		case place < 0 && p.prune && p.has[Providers]:
			err = p.deleteProvider(Remove, have.Name)
		default:
			kept[have.Name] = have
		}
		if err != nil {
			return err
		}
	}
	for _, want := range p.providers {
		if have := kept[want.Name]; have != nil {
			p.add(&Step{Action: Keep, Section: Providers, Name: string(want.Name), Note: have.Problem})
			continue
		}
		p.add(&Step{Action: Create, Section: Providers, Name: string(want.Name), run: func(ctx context.Context, step *Step) error {
			created, err := client.Do(ctx, p.client, api.ProviderCreate, want)
			step.Note = created.GetProblem()
			return err
		}})
	}
	for _, c := range p.credentials {
		inFile := slices.ContainsFunc(p.providers, func(want *writv1.ProviderCreateRequest) bool { return want.Name == c.Provider })
		if c.Provider != "" && !inFile && kept[c.Provider] == nil {
			return writv1.InvalidRequest.Errorf("%s names the provider %s, which the file does not have", callerName(c.Role, c.Name), c.Provider)
		}
	}
	return nil
}

func sameProvider(have *writv1.Provider, want *writv1.ProviderCreateRequest) bool {
	return have.Issuer == want.Issuer && have.Audience == want.Audience && have.IdClaim == want.IdClaim &&
		slices.Equal(set(have.Attributes), set(want.Attributes))
}

func (p *planner) deleteProvider(action Action, name writv1.ProviderName) error {
	step := &Step{Action: action, Section: Providers, Name: string(name), run: func(ctx context.Context, _ *Step) error {
		_, err := client.Do(ctx, p.client, api.ProviderDelete, &writv1.ProviderDeleteRequest{Name: name})
		return err
	}}
	separator := "revokes "
	for _, c := range p.live {
		if c.Provider != name {
			continue
		}
		if c.Role == writv1.RoleAdmin {
			return errAdmin(c)
		}
		step.Note, separator = step.Note+separator+callerName(c.Role, c.Name), ", "
	}
	p.deleted = append(p.deleted, name)
	p.add(step)
	return nil
}
