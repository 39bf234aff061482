"""The unattended loop, and the plan that keeps its annotators supplied."""
