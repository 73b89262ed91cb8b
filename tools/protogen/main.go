// Command protogen compiles proto/ and writes its Go. It is protoc-gen-go with three changes:
// fields get the named types that their (go) option gives, struct tags carry each field's
// documentation and JSON rules, and String never prints a token. The messages of a check also get
// vtprotobuf's codecs. It compiles the SQL guard's parse tree without any of that.
//
// Run it from the repository's root.
package main

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path"
	"path/filepath"

	"github.com/bufbuild/protocompile"
	gengo "google.golang.org/protobuf/cmd/protoc-gen-go/internal_gengo"
	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/pluginpb"
)

func main() {
	if err := generate("proto", "writ/v1/*.proto", "proto/writv1", true); err != nil {
		log.Fatal(err)
	}
	if err := generate("internal/domain/sqlguard/internal", "pgtree/*.proto", "internal/domain/sqlguard/internal/pgtree", false); err != nil {
		log.Fatal(err)
	}
}

func generate(root, glob, out string, retyped bool) error {
	request, err := compile(root, glob)
	if err != nil {
		return err
	}
	plugin, err := protogen.Options{}.New(request)
	if err != nil {
		return err
	}
	for _, file := range plugin.Files {
		if !file.Generate {
			continue
		}
		fields := map[string]*protogen.Field{}
		collect(file.Messages, fields)
		source, err := gengo.GenerateFile(plugin, file).Content()
		if err != nil {
			return err
		}
		if retyped {
			if source, err = retype(source, fields); err != nil {
				return fmt.Errorf("%s: %w", file.Desc.Path(), err)
			}
		}
		name := filepath.Join(out, path.Base(file.GeneratedFilenamePrefix)+".pb.go")
		if err := os.WriteFile(name, source, 0o600); err != nil {
			return err
		}
	}
	if retyped {
		return cmp.Or(writeJSON(plugin, out), writeCodecs(plugin, out))
	}
	return nil
}

func compile(root, glob string) (*pluginpb.CodeGeneratorRequest, error) {
	names, err := fs.Glob(os.DirFS(root), glob)
	if err != nil {
		return nil, err
	}
	compiler := protocompile.Compiler{
		Resolver:       protocompile.WithStandardImports(&protocompile.SourceResolver{ImportPaths: []string{root}}),
		SourceInfoMode: protocompile.SourceInfoStandard,
	}
	files, err := compiler.Compile(context.Background(), names...)
	if err != nil {
		return nil, err
	}
	request := &pluginpb.CodeGeneratorRequest{FileToGenerate: names}
	added := map[string]bool{}
	var add func(protoreflect.FileDescriptor)
	add = func(file protoreflect.FileDescriptor) {
		if added[file.Path()] {
			return
		}
		added[file.Path()] = true
		for i := range file.Imports().Len() {
			add(file.Imports().Get(i).FileDescriptor)
		}
		request.ProtoFile = append(request.ProtoFile, protodesc.ToFileDescriptorProto(file))
	}
	for _, file := range files {
		add(file)
	}
	return request, nil
}
