# What the application that issues tickets knows. See docs/traces.md.
agent: support
reads: [shop.read, conversation.transfer]
# The shop's back end shows a signed-in customer only their own orders, account and means of payment.
own: [order, customer, payment_method]
