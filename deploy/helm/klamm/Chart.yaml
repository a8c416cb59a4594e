apiVersion: v2
name: klamm
description: The Klamm operator, which runs Kafka Connect and MirrorMaker 2 from Kubernetes resources
type: application
version: 0.1.0
appVersion: "0.1.0"
keywords: [kafka, kafka-connect, mirrormaker]
