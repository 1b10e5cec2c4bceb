oar_require(zlib zlib1g-dev)
