package main

import (
	"fmt"
	"go/format"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	_ "github.com/planetscale/vtprotobuf/features/marshal"
	_ "github.com/planetscale/vtprotobuf/features/size"
	_ "github.com/planetscale/vtprotobuf/features/unmarshal"
	"github.com/planetscale/vtprotobuf/generator"
	"google.golang.org/protobuf/compiler/protogen"
)

// hot is the messages that every check encodes or decodes. They and their parts get generated codecs.
var hot = []string{
	"Pack", "VerifyRequest", "CommitRequest", "CommitReply", "LookupReply", "Thread", "TicketRecord", "CallRecord", "LimitCount",
	"RecordChanges", "OutboxEntry", "JournalMessage", "Event",
}

// conversions let vtprotobuf's assignments reach fields of named types, through proto/writv1/binary.go.
var conversions = [][2]string{
	{`(m\.\w+) = stringValue`, `setText(&$1, stringValue)`},
	{`(m\.\w+) = append\(m\.\w+, stringValue\)`, `addText(&$1, stringValue)`},
	{`(m\.\w+) \|= (int64\(b&0x7F\) << shift)`, `addBits(&$1, $2)`},
	{`(m\.\w+) = make\(map\[string\]string\)`, `makeMap(&$1)`},
	{`(m\.\w+)\[mapkey\] = mapvalue`, `putText($1, mapkey, mapvalue)`},
	// An append to a field must not write over the next one.
	{`dAtA\[iNdEx:postIndex\]`, `dAtA[iNdEx:postIndex:postIndex]`},
	{`// protoc-gen-go-vtproto version: .*\n`, ``},
}

func writeCodecs(plugin *protogen.Plugin, out string) error {
	wanted := map[*protogen.Message]bool{}
	var want func(*protogen.Message)
	want = func(message *protogen.Message) {
		if message != nil && !wanted[message] {
			wanted[message] = true
			for _, field := range message.Fields {
				want(field.Message)
			}
		}
	}
	for _, file := range plugin.Files {
		for _, message := range file.Messages {
			if slices.Contains(hot, message.GoIdent.GoName) {
				want(message)
			}
		}
	}
	for _, file := range plugin.Files {
		file.Messages = slices.DeleteFunc(file.Messages, func(m *protogen.Message) bool { return !wanted[m] })
	}
	vt, err := generator.NewGenerator(plugin, []string{"marshal", "size", "unmarshal_unsafe"},
		&generator.Config{Poolable: generator.NewObjectSet(), PoolableExclude: generator.NewObjectSet()})
	if err != nil {
		return err
	}
	vt.Generate()
	matched := make([]bool, len(conversions))
	for _, file := range plugin.Response().File {
		if !strings.HasSuffix(file.GetName(), "_vtproto.pb.go") {
			continue
		}
		source := file.GetContent()
		for i, c := range conversions {
			pattern := regexp.MustCompile(c[0])
			matched[i] = matched[i] || pattern.MatchString(source)
			source = pattern.ReplaceAllString(source, c[1])
		}
		formatted, err := format.Source([]byte(source))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(out, path.Base(file.GetName())), formatted, 0o600); err != nil {
			return err
		}
	}
	if i := slices.Index(matched, false); i >= 0 {
		return fmt.Errorf("nothing in vtprotobuf's output matches %q: its generator has changed, so the conversions must too", conversions[i][0])
	}
	return nil
}
