from tests.support.scene import scene, shared_scene  # noqa: F401
