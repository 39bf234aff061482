"""BatchBALD (Kirsch et al., 2019) as a plugin. It uses nothing of alloop but `alloop.acquisition`."""

from alloop_batchbald.strategy import BatchBald

__all__ = ["BatchBald"]
