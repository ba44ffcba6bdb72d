<!-- One SO-100 arm. Joint positions, limits and masses are the published ones, from MuJoCo Menagerie, with the
     SO-101's names, zeros and directions, which are LeRobot's. It has the SO-101's servos. The shapes are simple
     stand-ins, and the wrist camera's place is an estimate. arm.py lists the names an arm needs. -->
<mujoco model="so100_arm">
  <compiler angle="radian"/>
  <default>
    <joint axis="0 1 0" damping="0.6" armature="0.028"/>
    <position kp="998.22" kv="2.731" forcerange="-3.35 3.35" inheritrange="1"/>
    <geom type="box" contype="0" conaffinity="0" mass="0" rgba="0.92 0.92 0.9 1"/>
    <default class="servo"><geom rgba="0.12 0.12 0.13 1"/></default>
    <default class="jaw"><geom group="1"/></default>
    <default class="contact"><geom type="capsule" size="0.004" group="1" contype="1"/></default>
  </default>

  <worldbody>
    <body name="base">
      <geom class="servo" pos="0.0326 0 0.0466" size="0.0226 0.0124 0.0182"/>
      <geom pos="0.022 0 0.0085" size="0.037 0.044 0.0075"/>
      <geom pos="0.0045 0 0.049" euler="0 -0.08 0" size="0.0215 0.022 0.022"/>
      <geom pos="-0.021 0.0015 0.0605" euler="0 -0.02 0" size="0.004 0.0225 0.0205"/>
      <geom pos="0.0005 0 0.024" size="0.0165 0.023 0.01"/>
      <geom pos="0.039 0.001 0.047" euler="0 -0.06 0" size="0.02 0.018 0.012"/>
      <geom pos="0.0265 0 0.0085" size="0.0145 0.054 0.0075"/>
      <body name="shoulder" pos="0.0452 0 0.0165">
        <joint name="shoulder_pan" axis="0 0 -1" range="-1.92 1.92"/>
        <inertial pos="0.031 0 0.059" mass="0.119" diaginertia="5.9e-5 5.9e-5 3.1e-5"/>
        <geom class="servo" pos="0.0306 -0.0001 0.0899" size="0.0124 0.0182 0.0226"/>
        <geom pos="0.0395 0.0005 0.046" euler="0 0.06 0" size="0.0095 0.0185 0.039"/>
        <geom pos="0.0315 0 0.072" size="0.0165 0.026 0.014"/>
        <geom pos="0.0145 0 0.0075" euler="0 -0.1 0" size="0.0235 0.011 0.0055"/>
        <geom pos="0.021 0 0.05" euler="0 0.32 0" size="0.024 0.011 0.006"/>
        <geom pos="0.032 0.002 0.063" euler="0 -0.08 0" size="0.013 0.018 0.015"/>
        <body name="upper_arm" pos="0.0306 0 0.1025">
          <joint name="shoulder_lift" range="-1.7492 1.7448"/>
          <inertial pos="0.003 0 0.07" mass="0.162" diaginertia="2.1e-4 1.7e-4 7e-5"/>
          <geom class="servo" pos="0.0154 -0.0001 0.1126" size="0.0226 0.0182 0.0124"/>
          <geom pos="0.0005 0 0.0895" size="0.0115 0.024 0.0405"/>
          <geom pos="0 0.026 0.0235" size="0.011 0.008 0.0335"/>
          <geom pos="0 -0.026 0.03" size="0.011 0.008 0.039"/>
          <geom pos="0.001 0.0195 0.054" euler="0 -0.04 0" size="0.012 0.0095 0.024"/>
          <geom pos="0 -0.0235 0.039" size="0.011 0.0115 0.01"/>
          <body name="lower_arm" pos="0.028 0 0.11257">
            <joint name="elbow_flex" range="-1.7448 1.5692"/>
            <inertial pos="0.077 -0.003 0.001" mass="0.148" diaginertia="4.8e-5 1.1e-4 1.4e-4"/>
            <geom class="servo" pos="0.1224 -0.0001 0.0052" size="0.0227 0.0182 0.0124"/>
            <geom pos="0.084 -0.001 -0.0015" euler="0 0.06 0" size="0.035 0.025 0.0115"/>
            <geom pos="0.03 -0.026 0" size="0.038 0.008 0.01"/>
            <geom pos="0.0235 0.0205 -0.001" euler="0 0.04 0" size="0.0275 0.0035 0.01"/>
            <geom pos="0.1045 0 0.011" euler="0 -0.02 0" size="0.0135 0.025 0.009"/>
            <geom pos="0.054 -0.019 0" euler="0 -0.04 0" size="0.02 0.009 0.011"/>
            <body name="wrist" pos="0.1349 0 0.0052">
              <joint name="wrist_flex" range="-1.66 1.66"/>
              <inertial pos="0.035 -0.009 0" mass="0.066" diaginertia="2.4e-5 1.9e-5 3.5e-5"/>
              <geom class="servo" pos="0.0429 -0.0125 0" size="0.0182 0.0227 0.0124"/>
              <geom pos="0.0375 -0.0085 0" euler="0 -0.02 0" size="0.0145 0.0265 0.015"/>
              <geom pos="0.0155 0.0225 -0.0005" size="0.0255 0.0045 0.0095"/>
              <geom pos="0.0075 -0.024 0" euler="0 0.04 0" size="0.0165 0.006 0.008"/>
              <geom pos="0.0005 -0.027 0.0005" size="0.0065 0.008 0.0105"/>
              <body name="hand" pos="0.0601 0 0">
                <joint name="wrist_roll" axis="-1 0 0" range="-2.79 2.79"/>
                <inertial pos="0.028 0 -0.006" mass="0.093" diaginertia="2.7e-5 5e-5 4.6e-5"/>
                <geom class="servo" pos="0.0244 0.0006 0.0076" size="0.0124 0.0182 0.0226"/>
                <geom pos="0.022 0.0005 0.0025" euler="0 -0.04 0" size="0.015 0.0225 0.0235"/>
                <geom class="jaw" pos="0.0365 0 -0.024" euler="0 -0.08 0" size="0.0265 0.011 0.009"/>
                <geom class="jaw" pos="0.0695 0 -0.018" euler="0 -0.14 0" size="0.0225 0.008 0.005"/>
                <geom pos="0.015 0 -0.0055" euler="0 -0.28 0" size="0.012 0.012 0.0165"/>
                <geom class="jaw" pos="0.026 0 -0.025" size="0.019 0.016 0.01"/>
                <geom name="finger_a" class="contact" fromto="0.055 0 -0.019 0.1024 0 -0.0119"/>
                <camera name="wrist" pos="0.025 0.06 -0.004" xyaxes="0 0 1 0.4226 0.9063 0" fovy="62"/>
                <site name="tip" pos="0.1014 0 -0.0079"/>
                <site name="pinch" pos="0.1024 0 -0.0079" xyaxes="1 0 0 0 0 -1"/>
                <!-- Drawn closed. -->
                <body name="jaw" pos="0.0244 0 0.0202">
                  <joint name="jaw" axis="0 -1 0" range="-0.174 1.75" ref="-0.174"/>
                  <inertial pos="0.03 0 -0.007" mass="0.02" diaginertia="3e-6 9e-6 1.1e-5"/>
                  <geom class="jaw" pos="0.0395 0 -0.0085" euler="0 0.24 0" size="0.0265 0.008 0.0065"/>
                  <geom class="jaw" pos="0.018 0 -0.004" euler="0 0.06 0" size="0.004 0.02 0.008"/>
                  <geom class="jaw" pos="0.005 -0.02 -0.001" euler="0 0.12 0" size="0.01 0.003 0.009"/>
                  <geom class="jaw" pos="0.003 0.021 -0.001" size="0.01 0.002 0.008"/>
                  <geom name="finger_b" class="contact" fromto="0.03 0 -0.008 0.078 0 -0.0241"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <position name="shoulder_pan" joint="shoulder_pan"/>
    <position name="shoulder_lift" joint="shoulder_lift"/>
    <position name="elbow_flex" joint="elbow_flex"/>
    <position name="wrist_flex" joint="wrist_flex"/>
    <position name="wrist_roll" joint="wrist_roll"/>
    <position name="jaw" joint="jaw"/>
  </actuator>
</mujoco>
