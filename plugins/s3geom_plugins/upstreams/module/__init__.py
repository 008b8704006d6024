"""The upstream that reads any torch module."""
