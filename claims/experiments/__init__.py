"""The papers' methods: plain functions of a runner (or the corpus) and inputs."""
