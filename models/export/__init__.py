"""Models as code that runs without jaxevo."""
