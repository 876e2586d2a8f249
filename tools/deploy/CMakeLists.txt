install(FILES archreg.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME archreg)
install(FILES archreg.service DESTINATION lib/systemd/system COMPONENT development)
install(FILES Dockerfile kubernetes.yaml DESTINATION ${CMAKE_INSTALL_DOCDIR}/deploy
        COMPONENT development)
