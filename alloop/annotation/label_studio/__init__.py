"""Batches as tasks in Label Studio. docs/label-studio.md says what each guard here is for."""
