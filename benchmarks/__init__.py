"""Benchmarks. Each measures deskhand beside a peer in one run, with policy and recording on."""
