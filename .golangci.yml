version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, misspell, nilerr, revive, rowserrcheck, unconvert, unparam, usestdlibvars]
  settings:
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: context-as-argument
        - name: indent-error-flow
        - name: var-naming
    depguard:
      rules:
        pure:
          files: ["**/internal/domain/**", "**/internal/mcp/mcptool/**", "**/pkg/{api,auditlog}/**", "**/proto/**", "!$test"]
          deny:
            - {pkg: github.com/nats-io, desc: pure packages do not use the bus}
            - {pkg: database/sql, desc: pure packages do not use a database}
            - {pkg: net/http, desc: pure packages do not use HTTP}
            - {pkg: github.com/writ/writ/internal/platform, desc: pure packages do not use the platform}
            - {pkg: github.com/writ/writ/internal/server, desc: pure packages do not use services}
            - {pkg: github.com/writ/writ/services, desc: pure packages do not use services}
        linked:
          files: ["**/pkg/{backend,client}/**", "**/internal/cli/learn/**", "!$test"]
          deny:
            - {pkg: github.com/writ/writ/internal/platform/bus, desc: users' programs do not link the servers}
            - {pkg: github.com/writ/writ/internal/server, desc: users' programs do not link the servers}
            - {pkg: github.com/writ/writ/services, desc: users' programs do not link the servers}
        services:
          files: ["**/services/**", "!$test"]
          deny:
            - {pkg: github.com/writ/writ/services/audit$, desc: services talk only over the bus}
            - {pkg: github.com/writ/writ/services/gateway$, desc: services talk only over the bus}
            - {pkg: github.com/writ/writ/services/issuer$, desc: services talk only over the bus}
            - {pkg: github.com/writ/writ/services/policy$, desc: services talk only over the bus}
            - {pkg: github.com/writ/writ/services/verifier$, desc: services talk only over the bus}
  exclusions:
    generated: strict
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
