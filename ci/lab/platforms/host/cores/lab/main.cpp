// Starts the sketch as a host core does: detached, behind a socket that takes one connection, ever.
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "Arduino.h"

static void launch(const char *program) {
  char info[4096];
  snprintf(info, sizeof info, "%s.host-arduino.json", program);
  unlink(info);
  int ready[2], listener = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  socklen_t size = sizeof address;
  if (pipe(ready) || bind(listener, (sockaddr *)&address, size) || listen(listener, 1)) {
    fprintf(stderr, "HOST_ARDUINO_ERROR=cannot listen\n");
    exit(1);
  }
  getsockname(listener, (sockaddr *)&address, &size);
  if (fork()) {
    char byte;
    close(ready[1]);
    if (read(ready[0], &byte, 1) < 0) exit(1);
    printf("HOST_ARDUINO_PORT=%d\nHOST_ARDUINO_INFO=%s\n", ntohs(address.sin_port), info);
    exit(0);
  }
  setsid();
  signal(SIGPIPE, SIG_IGN);
  for (int stream = 0, nowhere = open("/dev/null", O_RDWR); stream < 3; stream++) dup2(nowhere, stream);
  FILE *file = fopen(info, "w");
  fprintf(file, "{\"pid\": %d, \"port\": %d}\n", getpid(), ntohs(address.sin_port));
  fclose(file);
  close(ready[1]);
  pollfd waiting = {listener, POLLIN, 0};
  if (poll(&waiting, 1, 10000) < 1) exit(1);
  int client = accept(listener, NULL, NULL);
  close(listener);
  dup2(client, STDIN_FILENO);
  dup2(client, STDOUT_FILENO);
}

int main(int argc, char **argv) {
  if (argc == 1) launch(argv[0]);  // With an argument it stays on its standard streams, for the monitor.
  for (setup();; Serial.available()) loop();
}
