module tikv-sidecar/tests

go 1.25
