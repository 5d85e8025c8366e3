# AWS's Step Functions Local, for the conformance suite. See docs/contributing.md.
services:
  stepfunctions:
    image: amazon/aws-stepfunctions-local:2.0.0
    # The suite's Lambda endpoint listens on loopback, which only the host's network can reach.
    network_mode: host
    environment:
      AWS_ACCOUNT_ID: "123456789012"
      AWS_DEFAULT_REGION: us-east-1
      AWS_ACCESS_KEY_ID: test
      AWS_SECRET_ACCESS_KEY: test
      LAMBDA_ENDPOINT: http://127.0.0.1:9001
