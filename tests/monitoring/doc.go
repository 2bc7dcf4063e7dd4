// Package monitoring tests what an operator watches: the status page in a real Chromium, and the
// alert rules and the dashboard's queries on a real Prometheus.
package monitoring
