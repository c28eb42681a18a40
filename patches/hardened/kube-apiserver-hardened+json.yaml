# CIS 1.2.15: no profiling endpoint.
- op: add
  path: /spec/containers/0/command/-
  value: --profiling=false
# CIS 1.2.29: for TLS 1.2, only ciphers with forward secrecy and authenticated encryption.
- op: add
  path: /spec/containers/0/command/-
  value: --tls-cipher-suites=TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384
