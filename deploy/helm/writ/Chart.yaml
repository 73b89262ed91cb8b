apiVersion: v2
name: writ
description: Authorization for AI agents' tool calls, with its own NATS cluster or on yours
type: application
version: 0.2.0
kubeVersion: ">=1.27.0-0"
