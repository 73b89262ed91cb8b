package batch

import (
	"fmt"
	"testing"
)

func TestWhatWaitsFormsTheNextBatchAndKeysDoNotWaitForEachOther(t *testing.T) {
	began, release := make(chan string), map[string]chan struct{}{"a": make(chan struct{}), "b": make(chan struct{})}
	queue := Queue[string, int]{Overlap: 1, MaxSize: 10, Handle: func(key string, items []int) {
		began <- fmt.Sprint(key, items)
		<-release[key]
	}}
	expect := func(want string) {
		t.Helper()
		if got := <-began; got != want {
			t.Fatalf("the batch is %s, want %s", got, want)
		}
	}
	queue.Add("a", 1, 1)
	expect("a[1]")
	for _, size := range []int{4, 6, 2, 99, 3} {
		queue.Add("a", size, size)
	}
	queue.Add("b", 7, 7)
	expect("b[7]")
	close(release["b"])
	for _, want := range []string{"a[4 6]", "a[2]", "a[99]", "a[3]"} {
		release["a"] <- struct{}{}
		expect(want)
	}
	close(release["a"])
}
