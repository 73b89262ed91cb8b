apiVersion: v2
name: writ
description: Authorization for AI agents' tool calls, with its own NATS cluster
type: application
version: 0.1.0
kubeVersion: ">=1.27.0-0"
