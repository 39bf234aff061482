"""The task of extractive question answering, after Liu et al. (2020). See docs/qa.md."""
