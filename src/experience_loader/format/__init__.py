"""The files of a library, as values. Nothing here touches a disk."""
