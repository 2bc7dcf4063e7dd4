# What `cmake --install` puts under the prefix. tools/package.sh adds what is Debian's own.
include(GNUInstallDirs)
install(TARGETS tikv-sidecar)
install(FILES conf/tikv-sidecar.toml conf/alerts.yml conf/dashboard.json packaging/tikv-sidecar.service
  DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)
