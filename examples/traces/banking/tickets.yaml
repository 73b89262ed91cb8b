# What the application that issues tickets knows. See docs/traces.md.
agent: assistant
reads: [account.read, files.read]
own: [standing_order, profile]
budgets: {money: 2500}
