package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
)

func (p *Process) pid() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return strconv.Itoa(p.current.process.Pid)
}

// CapMemory has Linux refuse the process more private memory than this, whether or not it is resident. A Go program
// that is refused dies.
func (p *Process) CapMemory(bytes int64) error {
	if output, err := exec.Command("prlimit", "--pid", p.pid(), fmt.Sprint("--data=", bytes)).CombinedOutput(); err != nil {
		return fmt.Errorf("capping the memory of %s with prlimit: %w: %s", p.Name, err, output)
	}
	return nil
}

// PeakResident is the most resident memory that the process has had, in bytes.
func (p *Process) PeakResident() (int64, error) {
	status, err := os.ReadFile("/proc/" + p.pid() + "/status")
	if err != nil {
		return 0, err
	}
	var kib int64
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(rest, &kib)
	return kib << 10, err
}
