# git. What discards work or rewrites history is git.rewrite. Its configuration can start programs, so -c and most of config are left out.
shell:
  programs:
    git:
      flags: --no-pager -P --no-optional-locks --version
      uses_directory: true
      options: {-C: directory}
      commands:
        status:
          operands: [list...]
          default: .
          flags: -b -s -u= -v -z --branch --ignored= --porcelain= --short --untracked-files=
        diff log show shortlog whatchanged:
          operands: [argument...]
          flags: >-
            -NUMBER -b -i -p -R -s -u -w -z -C= -M= -U= --abbrev= --abbrev-commit --all --branches= --cached --check --color= --decorate=
            --diff-filter= --exit-code --find-renames= --first-parent --follow --format= --graph --ignore-all-space --left-right --merge-base
            --merges --name-only --name-status --no-color --no-decorate --no-ext-diff --no-merges --no-patch --numstat --oneline --patch
            --pretty= --quiet --raw --reverse --shortstat --staged --stat= --summary --unified= --word-diff=
          options:
            -n -G -S --after --author --before --date --grep --max-count --since --skip --until: text
            -L: argument
        blame: {operands: [argument...], flags: -e -l -s -w -C= -M= --porcelain --line-porcelain, options: {-L --date: text}}
        grep:
          operands: [text, search...]
          default: .
          flags: -c -E -F -h -i -I -l -n -P -v -w --cached --line-number --name-only
          options: {-A -B -C: text, -e: {value: text, operands: [search...]}}
        ls-files ls-tree check-ignore:
          operands: [list...]
          default: .
          flags: -c -d -m -o -r -s -v -z --cached --exclude-standard --modified --name-only --others
        rev-parse rev-list merge-base describe cat-file show-ref:
          operands: [argument...]
          flags: >-
            -p -q -t --abbrev= --abbrev-ref= --all --always --count --dirty --git-dir --is-ancestor --is-inside-work-tree --left-right
            --quiet --short= --show-toplevel --tags --verify
        reflog:
          flags: -NUMBER
          options: {-n: text}
          commands:
            expire delete drop: &rewrites {does: [git.rewrite], operands: [argument...], other_options: argument}
        remote: {flags: -v --verbose, commands: {get-url: {operands: [word]}}}
        config: {commands: {user.name user.email: {}}}
        worktree: {commands: {list: {}}}
        clone: {does: [net.fetch, shell.unknown], operands: [remote, write], flags: -q, options: {-b --branch --depth: text}}
        init: {operands: [write], default: ., flags: -q, options: {-b --initial-branch: word}}
        add: {operands: [argument...], flags: -A -n -N -u -v --all --dry-run --intent-to-add --update}
        rm:
          operands: [pathspec...]
          flags: -q -r --cached
          options: {-f --force: {does: [git.rewrite]}}
        mv: {operands: [move..., destination], flags: -v}
        commit:
          operands: [argument...]
          flags: -a -q -s -v --all --allow-empty --no-edit --no-gpg-sign --quiet --signoff
          options:
            -m --message --author --date --fixup --trailer: text
            -F --file: read
            --amend: {does: [git.rewrite]}
        branch:
          operands: [text...]
          flags: -a -d -l -r -v --all --contains --delete --format= --list --merged --no-merged --remotes --show-current --sort=
          options: {-D -f -m -M --force --move: {does: [git.rewrite]}}
        tag:
          operands: [text...]
          flags: -a -l -n= --contains --list --points-at --sort=
          options: {-m --message: text, -d -f --delete --force: {does: [git.rewrite]}}
        switch:
          operands: [text...]
          flags: -d -q -t --detach --track
          options: {-c --create: text, -C -f --discard-changes --force --force-create: {does: [git.rewrite]}}
        checkout:
          operands: [branch...]
          flags: -q -t --detach --track
          options:
            -b: text
            -B -f --force --ours --theirs: {does: [git.rewrite]}
            --: {does: [git.rewrite], operands: [argument...]}
        restore:
          operands: [discard...]
          options:
            -S --staged: {changes: {discard: argument}}
            -W --worktree: {does: [git.rewrite]}
            -s --source: text
        reset:
          operands: [revision...]
          flags: -q
          options: {--hard --keep --merge --mixed --soft: {does: [git.rewrite]}}
        stash:
          flags: -q
          options: &stash {-m --message: text, -a -u --all --include-untracked: {does: [git.rewrite]}}
          commands:
            push: {operands: [argument...], flags: -k -q --keep-index --staged, options: *stash}
            list show pop apply: {operands: [text], flags: -p -q --index --stat}
            drop clear: *rewrites
        merge cherry-pick revert:
          operands: [text...]
          flags: -n -q -x --continue --ff --ff-only --no-commit --no-edit --no-ff --squash
          options: {-m: text, --abort --skip: {does: [git.rewrite]}}
        clean: {does: [git.rewrite], operands: [argument...], flags: -d -f -n -q -x -X --dry-run --force}
        rebase: {does: [git.rewrite], operands: [text...], flags: -q --abort --autosquash --continue --onto --skip}
        update-ref gc prune: *rewrites
        fetch pull:
          does: [git.fetch]
          operands: [remote, branch...]
          flags: -p -q -t -v --all --ff-only --no-edit --no-rebase --prune --quiet --tags --unshallow
          options: {--depth: text, -f -r --force --rebase=: {does: [git.rewrite]}}
        push:
          does: [code.publish]
          operands: [remote, text...]
          flags: -n -q -u -v --all --dry-run --follow-tags --set-upstream --tags
          options: {-d -f --delete --force --force-with-lease= --mirror: {does: [git.rewrite]}}
    gh:
      commands:
        pr issue run release repo:
          commands:
            view list diff checks status:
              does: [net.fetch]
              operands: [word]
              flags: -c --comments --log --log-failed --name-only
              options: {-L -s --json --limit --state: text, -R --repo: word}
            create comment edit merge close review upload: {does: [code.publish], operands: [argument...], other_options: argument}
        api: {does: [net.fetch, net.send], operands: [argument...], other_options: argument}
