encryptionsalt: v1:y/LBd4E8QzY=:v1:FZBF5FGLVgcL5kfr:6/Z9J1AQZZzhSygHAk3SQ2r8M1/LsA==
config:
  openstack:cloud: sandbox
