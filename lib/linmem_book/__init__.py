"""What turns chapters into a book: the page, the claims, the records, the build and the command."""
