"""`kmm init`: what each column of an unknown table is for, written as a commented recipe."""
