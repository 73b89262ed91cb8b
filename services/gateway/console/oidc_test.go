package console_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"golang.org/x/oauth2"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
	"github.com/writ/writ/services/gateway/console"
)

// identityProvider signs in whoever its claims describe. It insists on PKCE and the client's secret.
type identityProvider struct {
	url string

	mu     sync.Mutex
	key    *ecdsa.PrivateKey
	claims client.Object
	// info is what only the userinfo endpoint says.
	info  client.Object
	codes map[string]url.Values
}

func newKey() *ecdsa.PrivateKey {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	return key
}

func newIdentityProvider(t *testing.T) *identityProvider {
	p := &identityProvider{key: newKey(), codes: map[string]url.Values{}}
	discovery := &oidctest.Server{Algorithms: []string{oidc.ES256}, PublicKeys: []oidctest.PublicKey{{PublicKey: p.key.Public(), KeyID: "k", Algorithm: oidc.ES256}}}
	mux := http.NewServeMux()
	mux.Handle("/", discovery)
	mux.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"issuer":%q,"jwks_uri":"%[1]s/keys","authorization_endpoint":"%[1]s/auth","token_endpoint":"%[1]s/token",`+
			`"userinfo_endpoint":"%[1]s/userinfo"}`, p.url)
	})
	mux.HandleFunc("/auth", p.authorize)
	mux.HandleFunc("/token", p.token)
	mux.HandleFunc("/userinfo", func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.info == nil || r.Header.Get("Authorization") != "Bearer a" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = w.Write(jsonvalue.Encode(p.info))
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	p.url = strings.Replace(server.URL, "127.0.0.1", "localhost", 1) // Another site than the console's, for a browser.
	discovery.SetIssuer(p.url)
	return p
}

func (p *identityProvider) says(claims client.Object) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.claims = claims
}

func (p *identityProvider) authorize(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	code, asked := rand.Text(), r.URL.Query()
	p.codes[code] = asked
	http.Redirect(w, r, asked.Get("redirect_uri")+"?code="+code+"&state="+asked.Get("state"), http.StatusFound)
}

func (p *identityProvider) token(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	asked := p.codes[r.FormValue("code")]
	delete(p.codes, r.FormValue("code"))
	if _, secret, _ := r.BasicAuth(); secret != "s3cret" || asked.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) {
		http.Error(w, "invalid_grant", http.StatusBadRequest)
		return
	}
	claims := client.Object{"iss": p.url, "aud": "writ", "sub": "sam", "nonce": asked.Get("nonce"), "exp": time.Now().Add(time.Minute).Unix()}
	maps.Copy(claims, p.claims)
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"access_token":"a","token_type":"Bearer","id_token":%q}`, oidctest.SignIDToken(p.key, "k", oidc.ES256, jsonvalue.Encode(claims).String()))
}

func deskWithOIDC(t *testing.T, settings console.OIDC) (desk, *identityProvider) {
	p := newIdentityProvider(t)
	settings.Issuer, settings.ClientID, settings.ClientSecret = p.url, "writ", "s3cret"
	d, _ := newDeskWith(t, stack.Config{Console: console.Config{OIDC: settings}})
	return d, p
}

const startOIDC = "/console/oidc/start"

func TestClaimsSayWhoSignedInWhereAndAsWhat(t *testing.T) {
	d, p := deskWithOIDC(t, console.OIDC{IDClaim: "email", ScopeClaim: "org", Attributes: []string{"role"}, Auditors: []string{"groups=security", "admin=true"}})
	q := d.ask(client.Call{Tool: "delete_order", Params: client.Object{"order_id": "1"}})
	signIn := func(want int, claims client.Object) *visitor {
		t.Helper()
		all := client.Object{"email": "kim@corp.example", "email_verified": true, "org": d.Scope}
		maps.Copy(all, claims)
		p.says(all)
		v := d.visitor()
		if v.get(want, startOIDC); v.signedIn() != (want == http.StatusOK) {
			t.Errorf("%v: the answer was %d, and the session disagrees", claims, want)
		}
		return v
	}
	signIn(http.StatusForbidden, client.Object{"email_verified": false})
	signIn(http.StatusForbidden, client.Object{"email_verified": nil})
	signIn(http.StatusForbidden, client.Object{"org": nil})
	signIn(http.StatusForbidden, client.Object{"org": "*/*"})
	signIn(http.StatusOK, client.Object{"groups": []string{"sales", "security"}}).get(http.StatusOK, "/console/alerts")
	signIn(http.StatusOK, client.Object{"admin": true}).get(http.StatusOK, "/console/alerts")
	signIn(http.StatusOK, client.Object{"groups": "insecurity", "admin": false}).get(http.StatusForbidden, "/console/alerts")
	signIn(http.StatusOK, client.Object{"role": "clerk"}).get(http.StatusForbidden, q.path)
	signIn(http.StatusOK, client.Object{"role": "manager", "org": "other/prod"}).get(http.StatusNotFound, q.path)
	signIn(http.StatusOK, client.Object{"role": "manager", "id": "sam"}).post(http.StatusOK, q.path+"/approve")
	d.expect(q, writv1.ApprovalApproved, "kim@corp.example")
}

func TestSignInTakesTheShapesOfOktaEntraAndKeycloak(t *testing.T) {
	d, p := deskWithOIDC(t, console.OIDC{
		IDClaim: "email", ScopeClaim: "org", Attributes: []string{"role", "groups"}, Auditors: []string{"realm_access.roles=security"},
	})
	q := d.ask(client.Call{Tool: "delete_order", Params: client.Object{"order_id": "1"}})
	groups := make([]string, 200)
	for i := range groups {
		groups[i] = fmt.Sprintf("%036d", i)
	}
	p.says(client.Object{"email": "kim@corp.example", "org": d.Scope, "groups": groups, "realm_access": client.Object{"roles": []string{"security"}}})
	p.mu.Lock()
	p.info = client.Object{"sub": "sam", "email": "kim@corp.example", "email_verified": true, "role": "manager"}
	p.mu.Unlock()
	v := d.visitor()
	v.get(http.StatusOK, startOIDC)
	v.get(http.StatusOK, "/console/alerts")
	v.post(http.StatusOK, q.path+"/approve")
	d.expect(q, writv1.ApprovalApproved, "kim@corp.example")
}

func TestOnlyAGenuineAnswerToThisBrowsersAttemptSignsIn(t *testing.T) {
	d, p := deskWithOIDC(t, console.OIDC{})
	// begin goes as far as the provider's answer, and gives that.
	begin := func() (*visitor, url.Values) {
		v := d.visitor()
		v.client.CheckRedirect = func(r *http.Request, _ []*http.Request) error {
			if strings.HasSuffix(r.URL.Path, "/callback") {
				return http.ErrUseLastResponse
			}
			return nil
		}
		location, err := url.Parse(v.get(http.StatusFound, startOIDC).header.Get("Location"))
		must(t, err)
		return v, location.Query()
	}
	refused := func(what string, v *visitor, answer url.Values) {
		t.Helper()
		if v.get(http.StatusUnauthorized, "/console/oidc/callback?"+answer.Encode()); v.signedIn() {
			t.Errorf("%s signed in", what)
		}
	}
	v, own := begin()
	_, others := begin()
	refused("a browser that began nothing", d.visitor(), own)
	refused("a wrong state", v, url.Values{"state": others["state"], "code": own["code"]})
	refused("another attempt's code", v, url.Values{"state": own["state"], "code": others["code"]})
	for claim, wrong := range (client.Object{"nonce": "other", "aud": "other", "iss": "https://other.test", "exp": 1}) {
		p.says(client.Object{claim: wrong})
		v, answer := begin()
		refused("a wrong "+claim, v, answer)
	}
	p.says(nil)
	v, own = begin()
	holds(t, v.get(http.StatusOK, "/console/oidc/callback?"+own.Encode()).text(), "sam default/dev")

	p.mu.Lock()
	p.key = newKey()
	p.mu.Unlock()
	v, own = begin()
	refused("another key's signature", v, own)
}

func TestABrowserComesBackFromTheProviderToTheApproval(t *testing.T) {
	d, p := deskWithOIDC(t, console.OIDC{ScopeClaim: "org"})
	p.says(client.Object{"org": d.Scope})
	q, tab := d.ask(refund("10")), d.browser()
	tab.open(q.path)
	tab.survey("sign-in-oidc")
	tab.press("#oidc")
	tab.press("#approve")
	d.expect(q, writv1.ApprovalApproved, "sam")
}

func TestASignInFromAnotherLoopbackNameBeginsAtThePublicURL(t *testing.T) {
	d, _ := deskWithOIDC(t, console.OIDC{})
	v := d.visitor()
	v.header.Set("Host", "localhost")
	holds(t, v.get(http.StatusOK, "/console/").body, `href="`+d.HTTPURL+startOIDC)
}
