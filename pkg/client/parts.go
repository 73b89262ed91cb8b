package client

import (
	"context"
	"maps"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

const (
	// partBytes leaves room in a message for the rest of a request.
	partBytes = api.MaxMessageBytes - 64<<10
	// bytesPerFile is the most that the encoding adds to a file's name and text.
	bytesPerFile = 16
)

// uploadParts gives a request that fits one message. It uploads the start of a larger bundle, and names it in a copy.
func (b *bus) uploadParts(ctx context.Context, request proto.Message) (_ proto.Message, err error) {
	switch r := request.(type) {
	case *writv1.PolicyPushRequest:
		rest := &writv1.PolicyPushRequest{}
		rest.Parts, rest.Files, err = b.upload(ctx, r.Parts, r.Files)
		return rest, err
	case *writv1.PolicyShadowRequest:
		rest := &writv1.PolicyShadowRequest{Version: r.Version, Stop: r.Stop}
		rest.Parts, rest.Files, err = b.upload(ctx, r.Parts, r.Files)
		return rest, err
	}
	return request, nil
}

func (b *bus) upload(ctx context.Context, uploaded []writv1.Digest, files map[string]string) ([]writv1.Digest, map[string]string, error) {
	parts := splitFiles(files)
	if limit := api.PolicyPush.MaxRequestBytes(); len(parts) > 1+limit/partBytes {
		return nil, nil, writv1.TooLarge.Errorf("the bundle is past the limit of %d MiB on a request", limit>>20)
	}
	uploaded = slices.Clone(uploaded)
	for _, part := range parts[:len(parts)-1] {
		reply := &writv1.PolicyUploadReply{}
		if err := b.exchange(ctx, api.PolicyUpload.Spec, &writv1.PolicyUploadRequest{Files: part}, reply); err != nil {
			return nil, nil, err
		}
		uploaded = append(uploaded, reply.Part)
	}
	return uploaded, parts[len(parts)-1], nil
}

// splitFiles gives at least one part. It cuts a text only between characters.
func splitFiles(files map[string]string) []map[string]string {
	parts, room := []map[string]string{{}}, partBytes
	for _, name := range slices.Sorted(maps.Keys(files)) {
		text, overhead := files[name], len(name)+bytesPerFile
		for len(text)+overhead > room && overhead < partBytes/2 {
			cut := max(0, room-overhead)
			for back := 1; back < utf8.UTFMax && cut > 0 && !utf8.RuneStart(text[cut]); back++ {
				cut--
			}
			parts[len(parts)-1][name], text = text[:cut], text[cut:]
			parts, room = append(parts, map[string]string{}), partBytes
		}
		parts[len(parts)-1][name] = text
		room -= len(text) + overhead
	}
	return parts
}
