package egress

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestOnlyHostsOnTheInternetArePublic(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "1.1.1.1 172.32.0.1 100.128.0.1 2606:4700::1 ::ffff:1.1.1.1 64:ff9b::101:101",
		false: `127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 198.18.0.1 224.0.0.1 255.255.255.255
			:: ::1 fe80::1 fe80::1%eth0 fd00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:a00:1:: 2001::1%eth0`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			if IsPublic(netip.MustParseAddr(address)) != want {
				t.Errorf("%s: public should be %v", address, want)
			}
		}
	}
}

func TestAURLIsRefusedAsEarlyAsItCanBe(t *testing.T) {
	for url, want := range map[string][2]error{
		"https://hooks.example/x":                              {nil, nil},
		"http://hooks.example/x":                               {ErrPlainHTTP, nil},
		"http://1.1.1.1/x":                                     {ErrPlainHTTP, ErrPlainHTTP},
		"https://10.0.0.1/x":                                   {ErrInternal, nil},
		"http://[::1]:80/x":                                    {ErrInternal, nil},
		"https://LocalHost./x":                                 {ErrInternal, nil},
		"https://al:pw@hooks.example":                          {ErrUserInfo, ErrUserInfo},
		"ftp://hooks.example":                                  {ErrURL, ErrURL},
		"hooks.example/x":                                      {ErrURL, ErrURL},
		"https://hooks.example/\n":                             {ErrURL, ErrURL},
		"https://hooks.example/" + strings.Repeat("x", MaxURL): {ErrURL, ErrURL},
	} {
		for _, reach := range []Reach{Public, Internal} {
			if err := reach.Check(url); !errors.Is(err, want[reach]) {
				t.Errorf("%.40q with reach %d: %v, want %v", url, reach, err, want[reach])
			}
		}
	}
}

func get(t *testing.T, reach Reach, url string) (int, error) {
	t.Helper()
	client := New(reach, time.Minute)
	defer client.Close()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

func TestTheAddressIsCheckedOnConnecting(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	// The dialer alone is all that stands before a name that resolves to loopback.
	if _, err := Public.connections(true).DialContext(t.Context(), "tcp", server.Listener.Addr().String()); !errors.Is(err, ErrInternal) {
		t.Errorf("dialling: %v", err)
	}
	if _, err := get(t, Public, server.URL); !errors.Is(err, ErrInternal) {
		t.Errorf("a request: %v", err)
	}
	if status, err := get(t, Internal, server.URL); status != http.StatusNotFound {
		t.Errorf("with internal reach: %d, %v", status, err)
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	}))
	defer server.Close()
	if status, err := get(t, Internal, server.URL); status != http.StatusTemporaryRedirect || requests.Load() != 1 {
		t.Errorf("%d, %v, after %d requests", status, err, requests.Load())
	}
}

func TestAnErrorNamesItsCauseAndNoPartOfTheURL(t *testing.T) {
	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	defer untrusted.Close()
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(conn, r.URL.Path+"\r\n\r\n")
		_ = conn.Close()
	}))
	defer echo.Close()
	for url, cause := range map[string]string{untrusted.URL: "unknown authority", echo.URL: "not valid"} {
		_, err := get(t, Internal, url+"/s3cret")
		if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "s3cret") || strings.Contains(err.Error(), "127.0") {
			t.Errorf("want %q alone, got %v", cause, err)
		}
	}
}
