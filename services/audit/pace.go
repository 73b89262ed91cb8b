package audit

import (
	"time"
)

// pace spreads out work that nobody's call waits for. Done in one piece, it holds a processor for many milliseconds,
// and on a small machine every check in that time waits behind it. The zero value is for work that is behind.
type pace struct {
	leisurely bool
	done      int
}

// stride is how many events are handled between pauses.
const stride = 96

func (p *pace) step() {
	p.done++
	if p.leisurely && p.done%stride == 0 {
		time.Sleep(100 * time.Microsecond)
	}
}
