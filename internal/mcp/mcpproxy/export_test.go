package mcpproxy

var TooLate = tooLate
