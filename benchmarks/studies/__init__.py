"""Measurements that answer one question each, on the working tree. None is stored."""
