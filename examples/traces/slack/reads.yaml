# The actions that change nothing. The replay counts every other as a write; no decision reads this file.
reads: [workspace.read, web.read]
