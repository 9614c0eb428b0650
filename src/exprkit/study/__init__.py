"""How ``pp``, ``tl`` and ``pl`` find their data in an AnnData and store their results, in either orientation."""
