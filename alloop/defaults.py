"""The defaults that `--help` shows. They are apart from the settings, which are slow to import."""

DEFAULT_TASK = "classification"
# With `questions` in the settings, the first of these tasks stands for the second.
ANSWER_TASK, TABLE_TASK = "qa", "questions"
USUAL_CONFIDENCE = 0.95
USUAL_RECALL = 0.95  # the share of the positives that a screening usually has to find
USUAL_BATCH = 250  # the items in each batch of `watch`
USUAL_REQUESTS = 1000  # the most requests to a language model, unless the user names another number
