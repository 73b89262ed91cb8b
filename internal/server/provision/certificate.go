package provision

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"slices"
	"time"
)

const year = 365 * 24 * time.Hour

// certificate loads a pair, and issues it first if its certificate is missing. Without a signer it is the authority,
// whose key is kept elsewhere until there is something to sign.
func (f *folder) certificate(name string, hosts []string, signer *tls.Certificate) *tls.Certificate {
	cert, key := f.read(name+".pem"), f.read(name+".key")
	if cert == nil && f.err == nil && signer != nil && signer.PrivateKey == nil {
		f.err = fmt.Errorf("%s.pem is missing, and making it takes the authority's key: put %s.key back in the folder", name, Authority)
	}
	if cert == nil && f.err == nil {
		cert, key, f.err = issue(name, hosts, signer)
		f.write(name+".key", key)
		f.write(name+".pem", cert)
	}
	if f.err != nil {
		return nil
	}
	pair, err := tls.X509KeyPair(cert, key)
	if block, _ := pem.Decode(cert); signer == nil && key == nil && block != nil {
		pair.Leaf, err = x509.ParseCertificate(block.Bytes)
	}
	for _, host := range hosts {
		if err == nil {
			err = pair.Leaf.VerifyHostname(host)
		}
	}
	// The NATS servers admit each other by this authority alone. Any other certificate may be the operator's own.
	if err == nil && signer != nil && (name == NATS || bytes.Equal(pair.Leaf.RawIssuer, signer.Leaf.RawSubject)) {
		err = pair.Leaf.CheckSignatureFrom(signer.Leaf)
	}
	if err != nil {
		f.err = fmt.Errorf("%[1]s.pem and %[1]s.key do not fit this cluster; remove them to have new ones made: %w", name, err)
	}
	return &pair
}

func issue(name string, hosts []string, signer *tls.Certificate) (cert, key []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	now := time.Now()
	subject := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"writ"}, CommonName: name},
		NotBefore: now.Add(-time.Hour), NotAfter: now.Add(2 * year), KeyUsage: x509.KeyUsageDigitalSignature, BasicConstraintsValid: true,
	}
	if signer == nil {
		subject.IsCA, subject.MaxPathLenZero, subject.KeyUsage, subject.NotAfter = true, true, x509.KeyUsageCertSign, now.Add(10*year)
		signer = &tls.Certificate{Leaf: subject, PrivateKey: private}
	} else {
		subject.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
		if name == NATS { // A client certificate admits its holder to the routes, and so to every account.
			subject.ExtKeyUsage = append(subject.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
		}
		for _, host := range slices.Concat(hosts, []string{"localhost", "127.0.0.1", "::1"}) {
			if address := net.ParseIP(host); address != nil {
				subject.IPAddresses = append(subject.IPAddresses, address)
			} else {
				subject.DNSNames = append(subject.DNSNames, host)
			}
		}
	}
	if cert, err = x509.CreateCertificate(rand.Reader, subject, signer.Leaf, private.Public(), signer.PrivateKey); err != nil {
		return nil, nil, err
	}
	key, err = x509.MarshalPKCS8PrivateKey(private)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), err
}
