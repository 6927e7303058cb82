"""PCs made of namespaces, with stand-ins for Windows. docs/contributing.md says what is real and what is not."""
