# Interpreters, build tools and test runners, which run the project's code, and programs that use the network.
shell:
  programs:
    pytest py.test: &runner {does: [shell.run], operands: [argument...], other_options: argument}
    jest vitest mocha eslint prettier tsc ruff black isort flake8 pylint mypy pyright rspec rubocop phpunit golangci-lint ctest: *runner
    pip pip3: &pip
      flags: -V --version
      commands:
        list show freeze check: {operands: [text...], flags: -f --format=}
        install uninstall download: &installs {does: [package.install], operands: [argument...], other_options: argument}
    python python3 python3.9 python3.10 python3.11 python3.12 python3.13 python3.14:
      operands: [script, argument...]
      flags: -b -B -E -I -O -q -s -S -u
      options:
        -W -X: word
        -c: {value: unknown, operands: [argument...]}
        -V --version: {operands: []}
      commands:
        -m:
          commands:
            pytest unittest doctest py_compile compileall venv build mypy ruff black isort flake8 pylint: *runner
            json.tool: {does: [shell.run], operands: [read, write]}
            pip: *pip
    uv poetry:
      flags: --version
      commands:
        run: {does: [shell.run], operands: [command]}
        sync lock install build venv: {does: [shell.run], flags: -q --all-extras --dev --frozen --locked}
        add pip: *installs
        publish: &publishes {does: [code.publish], operands: [argument...], other_options: argument}
    tox nox: {does: [shell.run], flags: -q -v, options: {-e -s: word}}
    twine gem: {commands: {upload push: *publishes, install: *installs}}
    node:
      operands: [script, argument...]
      flags: --check --enable-source-maps --experimental-strip-types --no-warnings --trace-warnings
      options:
        -e -p --eval --print: {value: unknown, operands: [argument...]}
        --test: {does: [shell.run], operands: [argument...]}
        -v --version: {operands: []}
    ruby perl php tsx ts-node:
      operands: [script, argument...]
      options: {-v --version: {operands: []}}
    npm pnpm yarn:
      does: [shell.run]
      flags: -s -v --silent --version
      commands:
        run run-script:
          does: [shell.run]
          operands: [target, argument...]
          flags: -s --if-present --silent --workspaces
          options: {-w --workspace --filter: word}
        test t start build lint check typecheck format dev:
          does: [shell.run]
          operands: [argument...]
          flags: -s --if-present --silent --workspaces
          options: {-w --workspace --filter: word}
        ci install i:
          does: [shell.run]
          operands: [package...]
          flags: -D -E --frozen-lockfile --ignore-scripts --legacy-peer-deps --no-audit --no-fund --save-dev --save-exact --silent
          options: {-g --global: {does: [package.install]}}
        ls list: {operands: [text...], flags: --all --depth= --json}
        add update: *installs
        publish unpublish: *publishes
    # npx installs whatever it does not find, so only the usual tools are listed.
    npx:
      does: [shell.unknown]
      flags: --no-install
      commands:
        jest vitest mocha eslint prettier tsc: *runner
        playwright: {commands: {test: *runner}}
    go:
      commands:
        version: {}
        env: {operands: [word...], flags: -json}
        run: {operands: [script, argument...], flags: -race, options: {-tags: text}}
        build test vet list fmt generate doc:
          does: [shell.run]
          operands: [argument...]
          flags: -a -all -benchmem -cover -deps -failfast -json -m -race -short -trimpath -v -x
          options:
            -bench -benchtime -count -covermode -coverpkg -cpu -f -fuzz -fuzztime -p -parallel -run -shuffle -skip -tags -timeout: text
            -o -coverprofile -cpuprofile -memprofile: write
        mod: {commands: {tidy download verify graph why init vendor: {does: [shell.run], operands: [word...]}}}
        get install: *installs
    gofmt: {operands: [list...], flags: -l -s, options: {-d: {changes: {list: read}}, -w: {changes: {list: write, read: write}}}}
    cargo:
      flags: -V --version
      commands:
        build check test run bench clippy fmt doc tree clean:
          does: [shell.run]
          operands: [argument...]
          flags: -q -r -v --all --all-features --all-targets --check --doc --lib --locked --no-default-features --no-fail-fast --offline --quiet --release --tests --workspace
          options: {-j -p -F --bin --example --features --package --test: text}
        add install update: *installs
        publish: *publishes
    make:
      does: [shell.run]
      operands: [target...]
      flags: -B -j= -k -n -s --no-print-directory
      options: {-C: directory, -f: script}
    mvn mvnw gradle gradlew: {does: [shell.run], operands: [target...], flags: -B -o -q --info --no-daemon --offline --stacktrace, options: {--tests -pl: text}}
    java:
      operands: [script, argument...]
      flags: -jar -ea
      options: {-cp -classpath: argument, -version --version: {operands: []}}
    apt apt-get brew: {flags: -y -q, commands: {install update upgrade remove: *installs}}

    curl:
      operands: [fetch...]
      flags: -f -i -I -L -s -S -v --compressed --fail --head --include --location --show-error --silent
      options:
        -m --connect-timeout --max-time --retry: text
        -o --output: write
        -O --remote-name: {changes: {fetch: download}}
        -A -b -d -F -H -T -u -X --cookie --data --data-binary --data-raw --data-urlencode --form --header --json --request --upload-file --user:
          {value: argument, changes: {fetch: send, download: send}}
    wget:
      operands: [download...]
      flags: -q -nv --quiet
      options:
        -T -t --timeout --tries: text
        -O --output-document: {value: write, changes: {download: fetch}}
        --header --post-data --post-file: {value: argument, changes: {fetch: send, download: send}}
