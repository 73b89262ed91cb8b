module github.com/writ/writ/faults

go 1.26.8

require github.com/writ/writ v0.0.0

replace github.com/writ/writ => ../
