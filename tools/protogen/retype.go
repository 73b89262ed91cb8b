package main

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"reflect"
	"regexp"
	"strings"

	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/reflect/protoreflect"
)

var initialism = regexp.MustCompile(`(Id|Ttl|Url|Jwks)(s?)$`)

// collect gives fields their Go spelling and lists them by "Message.Field".
func collect(messages []*protogen.Message, into map[string]*protogen.Field) {
	for _, message := range messages {
		for _, field := range message.Fields {
			if m := initialism.FindStringSubmatch(field.GoName); m != nil {
				field.GoName = strings.TrimSuffix(field.GoName, m[0]) + strings.ToUpper(m[1]) + m[2]
			}
			into[message.GoIdent.GoName+"."+field.GoName] = field
		}
		collect(message.Messages, into)
	}
}

func retype(source []byte, fields map[string]*protogen.Field) ([]byte, error) {
	const prints = "protoimpl.X.MessageStringOf(x)"
	if bytes.Count(source, []byte(prints)) != bytes.Count(source, []byte(") String() string {")) {
		return nil, fmt.Errorf("a String method does not call %s, so it could not be made to hide tokens", prints)
	}
	source = bytes.ReplaceAll(source, []byte(prints), []byte("redacted(x)"))
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, "", source, parser.ParseComments)
	if err != nil {
		return nil, err
	}
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.TypeSpec:
			if body, ok := node.Type.(*ast.StructType); ok {
				for _, member := range body.Fields.List {
					if field := fields[node.Name.Name+"."+member.Names[0].Name]; field != nil {
						member.Type = named(member.Type, field)
						member.Tag.Value = tag(member.Tag.Value, field)
					}
				}
			}
		case *ast.FuncDecl:
			if name, getter := strings.CutPrefix(node.Name.Name, "Get"); getter && node.Recv != nil {
				receiver := node.Recv.List[0].Type.(*ast.StarExpr).X.(*ast.Ident).Name
				result := node.Type.Results.List[0]
				result.Type = named(result.Type, fields[receiver+"."+name])
			}
		}
		return true
	})
	var out bytes.Buffer
	err = format.Node(&out, positions, file)
	return out.Bytes(), err
}

func named(plain ast.Expr, field *protogen.Field) ast.Expr {
	name := option(field, "go")
	if name == "" {
		return plain
	}
	if field.Desc.IsList() {
		name = "[]" + name
	} else if _, pointer := plain.(*ast.StarExpr); pointer {
		name = "*" + name
	}
	return &ast.Ident{NamePos: plain.Pos(), Name: name}
}

func tag(quoted string, field *protogen.Field) string {
	old := reflect.StructTag(strings.Trim(quoted, "`"))
	text := string(old)
	omit := ",omitzero"
	if option(field, "always") == "true" {
		omit = ""
	}
	text = strings.Replace(text, fmt.Sprintf("json:%q", old.Get("json")), fmt.Sprintf(`json:"%s%s"`, field.Desc.Name(), omit), 1)
	if option(field, "required") == "true" {
		text += ` required:"true"`
	}
	if doc := strings.Join(strings.Fields(string(field.Comments.Leading)), " "); doc != "" {
		text += fmt.Sprintf(" doc:%q", strings.ReplaceAll(doc, "`", ""))
	}
	return "`" + text + "`"
}

func option(field *protogen.Field, name protoreflect.Name) (text string) {
	field.Desc.Options().ProtoReflect().Range(func(d protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		if d.Name() == name {
			text = v.String()
		}
		return true
	})
	return text
}
