# Programs that look at, edit and start other things. Options are GNU's.
shell:
  environment:
    CI DEBUG NO_COLOR FORCE_COLOR TERM COLUMNS LINES LANG LC_ALL LC_CTYPE LC_COLLATE NODE_ENV RUST_BACKTRACE RUST_LOG: text
    PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONHASHSEED PYTHONIOENCODING CGO_ENABLED GOOS GOARCH GOMAXPROCS: text
    GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_AUTHOR_DATE GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL GIT_COMMITTER_DATE: text
    PYTHONPATH NODE_PATH TMPDIR TZ: argument

  programs:
    "echo true false :": {operands: [text...], other_options: operand, ignores_environment: true}
    pwd: {flags: -L -P, ignores_environment: true}
    sleep seq expr basename dirname: {operands: [text...], other_options: operand, ignores_environment: true}
    whoami id uname nproc hostname uptime wait: {flags: -a -m -n -r -s -u -g}
    which type: {operands: [text...], flags: -a -p -t}
    command: {options: {-v -V: {operands: [text...]}}}
    date: {operands: [format], flags: -u -R -I= --utc --iso-8601=, options: {-d --date: text, -r: list}}
    tr: {operands: [text...], flags: -c -d -s -t}

    ls:
      operands: [list...]
      default: .
      flags: >-
        -1 -a -A -b -c -C -d -F -g -G -h -i -k -l -m -n -o -p -q -r -R -s -S -t -u -U -v -x -X --all --almost-all --recursive --color=
        --human-readable --sort= --time-style= --full-time --group-directories-first
    tree: {operands: [list...], default: ., flags: -a -d -f -F -h -i -s -C --dirsfirst --gitignore --noreport --prune, options: {-L -I -P: text}}
    du: {operands: [list...], default: ., flags: -a -b -c -h -k -m -s --apparent-size, options: {-d --max-depth --exclude: text}}
    df: {operands: [list...], flags: -h -i -k -T}
    ps: {flags: -A -f, commands: {aux ax: {}}}
    pgrep: {operands: [text], flags: -a -f -l}
    stat: {operands: [list...], flags: -L -t, options: {-c --format --printf: text}}
    realpath readlink: {operands: [list...], flags: -e -f -m -s}
    file: {operands: [read...], flags: -b -i -L --mime --mime-type}

    cat: {operands: [read...], flags: -A -b -e -E -n -s -t -T -v, ignores_environment: true}
    head tail: {operands: [read...], flags: -NUMBER -q -v -f -F, options: {-n -c --lines --bytes: text}, ignores_environment: true}
    wc: {operands: [read...], flags: -c -l -L -m -w --lines --words --bytes, ignores_environment: true}
    nl: {operands: [read...], options: {-b -n -s -v -w: text}}
    tac rev md5sum sha1sum sha256sum sha512sum cksum strings: {operands: [read...]}
    base64: {operands: [read], flags: -d --decode, options: {-w: text}}
    od: {operands: [read...], flags: -a -b -c -x, options: {-A -t -N -j: text}}
    hexdump: {operands: [read...], flags: -C -c, options: {-n -s: text}}
    xxd: {operands: [read, write], flags: -p}
    cut: {operands: [read...], flags: -s --complement, options: {-b -c -d -f: text}}
    paste: {operands: [read...], flags: -s, options: {-d: text}}
    column: {operands: [read...], flags: -t, options: {-s: text}}
    comm cmp: {operands: [read, read], flags: -1 -2 -3 -s -l}
    sort: {operands: [read...], flags: -b -d -f -g -h -n -r -s -u -V -z --unique --reverse, options: {-k -t: text, -o --output: write}}
    uniq: {operands: [read, write], flags: -c -d -i -u}
    diff:
      operands: [follow_tree...]
      flags: -a -b -B -c -i -N -q -r -s -u -w -y --brief --color= --unified= --recursive
      options: {-U -x --exclude: text}
    grep egrep fgrep:
      operands: [text, read...]
      default: .
      ignores_environment: true
      flags: >-
        -NUMBER -a -b -c -E -F -G -h -H -i -I -l -L -n -o -P -q -s -v -w -x -z -Z --color= --colour= --count --extended-regexp --fixed-strings
        --files-with-matches --files-without-match --ignore-case --invert-match --line-buffered --line-number --no-filename --null
        --only-matching --perl-regexp --quiet --with-filename --word-regexp --binary-files=
      options:
        -A -B -C -m --after-context --before-context --context= --max-count: text
        -e --regexp: {value: text, operands: [read...]}
        -f --file: {value: read, operands: [read...]}
        -r --recursive: {changes: {read: read_tree}}
        -R --dereference-recursive: {changes: {read: follow_tree, read_tree: follow_tree}}
        --include: include
        --exclude: exclude
        --exclude-dir: skip
    rg:
      operands: [text, search...]
      default: .
      flags: >-
        -a -c -F -H -i -I -l -n -N -o -p -P -q -s -S -U -v -w -x -0 --case-sensitive --column --count --count-matches --files-with-matches
        --files-without-match --fixed-strings --heading --hidden --ignore-case --invert-match --json --line-number --multiline --no-filename
        --no-heading --no-messages --only-matching --pcre2 --smart-case --stats --trim --vimgrep --with-filename --word-regexp
      options:
        -A -B -C -d -m -M -r -t -T --after-context --before-context --color --context --max-columns --max-count --max-depth: text
        --replace --sort --type --type-not: text
        -e --regexp: {value: text, operands: [search...]}
        -f --file: {value: read, operands: [search...]}
        -g --glob: include
        -u --no-ignore --no-ignore-vcs: {changes: {search: read_tree}}
        -L --follow: {changes: {search: follow_tree, read_tree: follow_tree}}
        --files: {operands: [list...]}
    sed:
      operands: [sed, read...]
      flags: -n -E -r -s -u -z --quiet --regexp-extended
      options:
        -e --expression: {value: sed, operands: [read...]}
        -i= --in-place=: {value: unknown, changes: {read: write}}
    awk gawk mawk: {operands: [awk, read...], options: {-F -v: text}}
    jq: {operands: [jq, read...], flags: -a -c -C -e -j -M -n -r -R -s -S --compact-output --raw-output --slurp --sort-keys --tab}

    mkdir: {operands: [write...], flags: -p -v --parents, options: {-m: text}}
    rmdir: {operands: [write...], flags: -v}
    touch: {operands: [write...], flags: -a -c -m, options: {-d -t: text, -r: list}}
    tee: {operands: [write...], flags: -a --append, ignores_environment: true}
    truncate: {operands: [write...], options: {-s: text}}
    rm:
      operands: [remove...]
      flags: -d -f -v --force --verbose
      options: {-r -R --recursive: {changes: {remove: write_tree}}}
    cp: {operands: [follow_tree..., destination], flags: -a -f -n -p -r -R -u -v --archive --force --recursive}
    mv: {operands: [move..., destination], flags: -f -n -u -v --force}
    chmod: {operands: [text, write_tree...], flags: -R -v}

    env: {operands: [env_command]}
    timeout: {operands: [text, command], flags: --foreground --preserve-status, options: {-k -s --kill-after --signal: text}}
    nice: {operands: [command], options: {-n: text}}
    stdbuf: {operands: [command], options: {-i -o -e: text}}
    time: {operands: [command], flags: -p -v}
    bash sh dash zsh:
      operands: [script, argument...]
      flags: -e -l -n -u -x --login --noprofile --norc
      options:
        -c: {operands: [shell, text...]}
        -o: setting
        --version: {operands: []}
    source .: {operands: [script, argument...]}
    # These ask in any case. They are listed so that what they start is judged too.
    sudo doas eval exec nohup: {operands: [command], does: [shell.unknown]}
