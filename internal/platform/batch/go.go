package batch

import "time"

// linger is how long a goroutine waits for more work.
const linger = 50 * time.Millisecond

var idle = make(chan func())

// Go is the go statement on a goroutine that has just finished other work, if there is one. Its stack is already
// grown, which for a transaction or a check costs as much as a tenth of the work.
func Go(work func()) {
	select {
	case idle <- work:
	default:
		go serve(work)
	}
}

func serve(work func()) {
	work()
	timer := time.NewTimer(linger)
	for {
		select {
		case work = <-idle:
			work()
			timer.Reset(linger)
		case <-timer.C:
			return
		}
	}
}
