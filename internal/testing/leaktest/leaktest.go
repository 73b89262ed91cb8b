// Package leaktest fails a package's tests if they leave goroutines running.
package leaktest

import (
	"fmt"
	"os"
	"time"

	"go.uber.org/goleak"
)

// patience outlasts the time-out of any request that was under way when its service closed.
const patience = 15 * time.Second

// Exit ends a TestMain with the code of its tests, or with 1 if they passed and left a goroutine behind.
func Exit(code int) {
	if code != 0 {
		os.Exit(code)
	}
	err := goleak.Find()
	for end := time.Now().Add(patience); err != nil && time.Now().Before(end); {
		err = goleak.Find() // It waits a little by itself.
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "the tests passed, but", err)
		os.Exit(1)
	}
	os.Exit(0)
}
