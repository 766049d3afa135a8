"""Protobuf's wire format: finding tensor data in a file without reading it."""
