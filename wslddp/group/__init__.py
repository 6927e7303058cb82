"""This PC and any remote ones, handled from one seat. One PC alone is a group of one."""
