"""The part of every form that shows a task's `details`: the user's chosen columns, and a review's reason."""

DETAILS = (
    '<Header value="$details" size="6" style="white-space: pre-wrap; '
    'font-size: 0.95em; font-weight: normal; opacity: 0.75; margin: 0 0 0.5em"/>'
)
