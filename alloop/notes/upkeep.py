"""Notes on changing the classes, removing items, and the machine."""

from alloop.notes import Kind


class UpkeepNote(Kind):
    # Classes
    CLASSES_EXIST = "Nothing changed: the project has those classes already."
    LABELS_BEFORE_CLASS = """The earlier labels were given without the new class. `alloop review` offers those
        that it may affect."""
    NO_CLASS_TO_REVIEW = "`alloop review` asks again about the {n:# item} that no class fitted."
    ALREADY_MERGED = "Those are one class already."
    FORM_NOT_UPDATED = """The form in Label Studio could not be updated, and will follow at the next `pull` or
        `acquire`. {error}"""

    # Removing items
    UNKNOWN_IDS = "This project has no id {ids:list}, so nothing more was removed."
    COPIES_REMOVED = "The same text was also under {ids:list}, and was removed there too."
    RETRAINED = "Trained a new model on {n:# label}{suggested:? and the suggestions}."
    NOT_RETRAINED = "No new model could be trained. {error} Once that is fixed, run `alloop retrain`."
    TASKS_REMAIN = """Tasks remain on another Label Studio that this project has used ({server}). Set or unset
        LABEL_STUDIO_URL and LABEL_STUDIO_API_KEY for it, and run `alloop pull`."""
    OWN_FILES_KEPT = """Your own files, batch files, exports and exported models are as they were, and may
        still hold the items."""
    ROUTING_EMPTIED = "{name} was damaged, and is now empty. `alloop route` makes it again."
    MODEL_DELETED = "Deleted the model, which may have learned from what was removed."
    NOT_DELETED = """{path} could not be deleted, and may hold traces of the removed items. alloop will not
        use it. Delete it yourself."""
    REPORT_DELETED = "Deleted {name}, which may show the items. `alloop report` writes it again."
    MERGE_LISTS_DELETED = "Deleted the lists of merged records, which may show the items."
    DOWNLOAD_DELETED = "Deleted the download {name}. The Label Studio project that it came from is as it was."
    CACHE_NOT_CLEARED = """The cache {cache} cannot be cleared of the removed items ({cause}). Have its owner
        delete that folder, which loses nothing but time."""

    # The machine and the local server
    APPLE_GPU = "This machine has an Apple GPU. To try it, run `alloop check --device mps`."
    SERVER_IS_LOCAL = """The server listens for this machine only. For a team, stop it and start it with
        `--host`."""
