package main

import (
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"time"
)

// proxyWaits reports the MCP proxy's own benchmark, which has the MCP server and the task files that it needs.
func proxyWaits(b *session) error {
	output, err := exec.CommandContext(b.ctx, "go", "test", "./internal/mcp/mcpproxy", "-run", "^$", "-bench", "AddedLatency", "-benchtime", "100x").CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	for _, size := range []string{"small", "1MiB"} {
		for _, metric := range [][2]string{{"verify", "a direct check"}, {"desktop-adds", "the desktop proxy adds"}, {"gateway-adds", "the gateway adds"}} {
			found := regexp.MustCompile(`(?m)^BenchmarkAddedLatency/` + size + `.*\s(\d+)[.\d]* ` + metric[0] + `-µs`).FindSubmatch(output)
			if found == nil {
				return fmt.Errorf("no %s for %s in: %s", metric[0], size, output)
			}
			micros, _ := strconv.Atoi(string(found[1])) // They are digits.
			b.report.note("MCP, "+size+" arguments: "+metric[1], milliseconds(time.Duration(micros)*time.Microsecond))
		}
	}
	return nil
}
