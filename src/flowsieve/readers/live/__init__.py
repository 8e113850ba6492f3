"""Reading only what is new: bookmarks, rotation, and logs that are still being written."""
