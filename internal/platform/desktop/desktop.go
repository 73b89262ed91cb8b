// Package desktop gets the attention of the person at this machine. Texts are passed as arguments, never as script.
package desktop

import (
	"context"
	"os"
	"os/exec"
	"runtime"
	"time"
)

// Browse opens an http or https address in the program that BROWSER names, or else in the system's browser.
func Browse(address string) error {
	cmd := exec.Command("xdg-open", address)
	switch {
	case os.Getenv("BROWSER") != "":
		cmd = exec.Command(os.Getenv("BROWSER"), address)
	case runtime.GOOS == "darwin":
		cmd = exec.Command("open", address)
	case runtime.GOOS == "windows":
		cmd = exec.Command("rundll32", "url.dll,FileProtocolHandler", address)
	}
	return cmd.Run()
}

const balloon = `Add-Type -AssemblyName System.Windows.Forms, System.Drawing
$n = New-Object System.Windows.Forms.NotifyIcon; $n.Icon = [System.Drawing.SystemIcons]::Information; $n.Visible = $true
$n.ShowBalloonTip(8000, $env:NOTICE_TITLE, $env:NOTICE_TEXT, 'None'); Start-Sleep 8; $n.Dispose()`

// Notify shows a notification.
func Notify(title, text string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, "notify-send", "--app-name=writ", "--", title, text)
	switch runtime.GOOS {
	case "darwin":
		const script = "on run a\ndisplay notification (item 2 of a) with title (item 1 of a)\nend run"
		cmd = exec.CommandContext(ctx, "osascript", "-e", script, "--", title, text)
	case "windows":
		cmd = exec.CommandContext(ctx, "powershell", "-NoProfile", "-NonInteractive", "-Command", balloon)
		cmd.Env = append(os.Environ(), "NOTICE_TITLE="+title, "NOTICE_TEXT="+text)
	}
	return cmd.Run()
}
